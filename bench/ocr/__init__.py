"""Skiff's OCR against RapidOCR's, with the same models on the same rendered pages."""
