"""What a report says, apart from its format. `formats/` writes it out."""
