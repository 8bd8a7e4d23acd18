"""One in-memory Recording, our bags, and one importer per outside format."""
