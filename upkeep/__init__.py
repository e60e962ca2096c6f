"""Keeps the published table true. The nox sessions run these, and the wheel leaves them out."""
