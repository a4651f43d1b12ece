"""Look at a file, and propose its mapping. What is not certain becomes a question. No number is read here."""
