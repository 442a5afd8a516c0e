"""The steps that the estimators are made of, and the libraries that can stand in for them."""
