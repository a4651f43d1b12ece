"""From the bytes of each format to cells, or to the spectra that an instrument stored."""
