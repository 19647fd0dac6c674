"""From a suspect to a finding: confirming, minimizing, replaying, and known issues."""
