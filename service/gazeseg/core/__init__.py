"""Which object was looked at. Requests, sessions and studies all ask here; docs/development.md has the picture."""
