"""Telling logs apart by their content, whatever they are named and however they have grown."""
