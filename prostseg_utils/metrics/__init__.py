"""Agreement between two masks on one grid."""
