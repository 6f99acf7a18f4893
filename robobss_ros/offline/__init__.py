"""Runs of the engine over recordings, and the folders, tables and plots that they give."""
