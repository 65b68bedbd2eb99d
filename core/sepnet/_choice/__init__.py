"""From bounds that people can state to the ray that meets them."""
