"""The stratified cluster bootstrap."""
