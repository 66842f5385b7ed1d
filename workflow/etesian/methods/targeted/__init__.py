"""Patterns chosen to separate events, yet assigned from the circulation alone.

Kernel ridge regression predicts each site's distance from its threshold, one logistic curve turns that into a
probability, and k-means groups the steps whose maps of probability are alike.
"""
