"""The code that trains the weights which ship with the package. It needs PyTorch."""
