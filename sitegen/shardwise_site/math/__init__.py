"""From LaTeX to MathML, with live formulas and symbols."""
