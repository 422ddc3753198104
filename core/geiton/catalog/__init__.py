"""Public treebanks, and the ready models that are built from them."""
