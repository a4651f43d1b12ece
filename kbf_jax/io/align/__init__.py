"""Tables that have been read, brought to the same units, the same features and one grid."""
