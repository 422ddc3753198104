"""What all routes share: parsing, replies, errors, access, metrics and the API description."""
