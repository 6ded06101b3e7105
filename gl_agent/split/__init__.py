"""Agents on hosts of their own, apart from the clock and the network."""
