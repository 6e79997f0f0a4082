version: 1
region: us-east-1
savingsPlans:
  - {kind: ec2Instance, family: m5, utilizationPercent: 50, remainingDollarsPerHour: 4}
