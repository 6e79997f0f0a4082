logLevel: debug
overlayManagement:
  region: us-west-2
  utilizationThreshold: 90
  weights: {reservedInstance: 33, ec2InstanceSavingsPlan: 23, computeSavingsPlan: 13}
  prices: {reservedInstance: "0.00", ec2InstanceSavingsPlan: "-96%", computeSavingsPlan: "-91%"}
  disabled: [ec2InstanceSavingsPlan]
  families: {m5: {utilizationThreshold: 80}, g5: {disabled: true}}
  nodePools: [general]
  requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
  namePrefix: paid
  onlyAccount: "012345678901"
  assumeReservedInstancesIdle: true
  maxAge: {inventory: 3h, usage: 20m}
  holdFor: 5m
  expiryLead: 30m
  damping: {resumeMargin: 2, createDelay: 1m, minRemainingDollarsPerHour: 0.5, minIdleReservedInstances: 2}
