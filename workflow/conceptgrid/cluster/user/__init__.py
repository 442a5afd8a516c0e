"""A user's own method: a scikit-learn clusterer, or a class that meets the dictionary protocol."""
