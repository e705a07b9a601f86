"""What makes a page live: state, expressions, units, drawing and plots. It knows no subject."""
