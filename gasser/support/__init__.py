"""Utilities for the whole package: files, seeds, memory, devices and sparse products."""
