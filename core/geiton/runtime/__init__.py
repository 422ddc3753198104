"""What all the numerical code runs on: compiling, caches, progress, limits and the model file."""
