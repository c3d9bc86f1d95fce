"""What operators mean, apart from any file format and any runtime's quirks."""
