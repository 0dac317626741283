"""The value and risk of a policy, estimated from transitions."""
