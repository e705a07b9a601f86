"""From rendered pages to a site: documents, assets, embeds and the offline file."""
