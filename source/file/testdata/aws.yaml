ReservedInstances:
- AvailabilityZone: us-west-2a
  Duration: 31536000
  End: '2099-08-14T21:34:34+00:00'
  InstanceCount: 12
  InstanceTenancy: default
  InstanceType: c5.xlarge
  ProductDescription: Linux/UNIX (Amazon VPC)
  RecurringCharges:
  - Amount: 0.05
    Frequency: Hourly
  ReservedInstancesId: ri-zonal
  Scope: Availability Zone
  State: active
- End: '2099-01-01T00:00:00+00:00'
  InstanceCount: 2
  InstanceTenancy: dedicated
  InstanceType: m5.large
  ProductDescription: Linux with SQL Server Web
  ReservedInstancesId: ri-sql
  Scope: Region
  State: active
- End: '2020-01-01T00:00:00+00:00'
  InstanceCount: 9
  InstanceTenancy: default
  InstanceType: r5.large
  ProductDescription: Linux/UNIX
  ReservedInstancesId: ri-retired
  Scope: Region
  State: retired
