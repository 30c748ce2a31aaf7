"""--where: which rows count."""
