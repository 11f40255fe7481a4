"""Members' machines as the server knows them, and the set-ups that people bring from them."""
