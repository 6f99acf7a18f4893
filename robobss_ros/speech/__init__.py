"""The learned model of speech: whether, where and in which bins someone speaks.

docs/speech-model.md is its model card, and `training/` holds the form that it is trained in.
"""
