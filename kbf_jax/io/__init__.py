"""Users' files in, results out. Import the modules by name: `options` must stay quick to import."""
