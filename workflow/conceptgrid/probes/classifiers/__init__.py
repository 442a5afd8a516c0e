"""The families of classifiers, a module each."""
