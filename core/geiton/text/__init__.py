"""Raw text: cutting it into words, and the spelling by which they are looked up."""
