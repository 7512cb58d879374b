"""Reports and explanations. None of this is imported until one is asked for."""
