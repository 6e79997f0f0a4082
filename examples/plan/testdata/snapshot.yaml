# A snapshot written by hand; docs/files.md has every key.
# A list that is left out is not known, and [] says that there are none.
version: 1
region: us-west-2

# On-demand instances only.
running:
  - {instanceType: c5.xlarge, zone: us-west-2a, count: 2}
  - {instanceType: r5.2xlarge, zone: us-west-2b, count: 12}

reservedInstances:
  - {instanceType: c5.xlarge, zone: us-west-2a, count: 5, end: 2099-01-31}
  - {instanceType: r5.xlarge, count: 24, account: "012345678901"} # no zone: regional

savingsPlans:
  - {kind: compute, utilizationPercent: 87.5, remainingDollarsPerHour: 12.5}
  - {kind: ec2Instance, family: m5, utilizationPercent: 96.2, remainingDollarsPerHour: 0.8}
