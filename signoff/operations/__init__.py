"""What whoever runs Signoff looks at: heartbeats, the status page, metrics and `signoff doctor`."""
