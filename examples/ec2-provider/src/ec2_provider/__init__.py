"""A Slipway provider that runs Machines on Amazon EC2. docs/ec2.md is its manual."""
