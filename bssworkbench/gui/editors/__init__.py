"""Widgets that edit one frozen value each."""
