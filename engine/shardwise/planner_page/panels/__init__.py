"""The panels. Each renders reports, and adds the buttons and figures that only the page has."""
