"""HTTP and live events for the studio and the layout service."""
