"""What only a stream needs: event time, open windows, and graceful stopping."""
