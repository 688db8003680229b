apiVersion: cluster.k8s.io/v1beta1
kind: Provider
metadata:
  name: ec2
spec:
  service: {namespace: ec2-provider, name: ec2, port: 8443}
  secretRef: {namespace: ec2-provider, name: credentials}
  providerIDPrefix: aws://
  cloudInit:
    providerID: "aws:///{{ v1.availability_zone }}/{{ v1.instance_id }}"
  secrets: [aws-credentials]
  machines:
  - kind: Ec2Machine
    schema:
      type: object
      required: [account, region, instanceType, image, subnets]
      properties:
        account:
          description: The AWS account's ID, in quotes. Keys of any other account are refused.
          type: string
          pattern: '^[0-9]{12}$'
        region:
          description: One of the regions that the provider serves.
          type: string
          pattern: '^[a-z]+(-[a-z]+)+-[0-9]+$'
        instanceType:
          description: Such as m7i.large.
          type: string
          pattern: '^[a-z0-9-]+\.[a-z0-9-]+$'
        image:
          description: The ID of an AMI that has cloud-init.
          type: string
          pattern: '^ami-[0-9a-f]{8,17}$'
        subnets:
          description: The subnets' IDs. A pool spreads over their zones.
          type: array
          minItems: 1
          maxItems: 64
          items: {type: string, pattern: '^subnet-[0-9a-f]{8,17}$'}
        securityGroups:
          description: The groups' IDs. The default is the VPC's default group.
          type: array
          maxItems: 16
          items: {type: string, pattern: '^sg-[0-9a-f]{8,17}$'}
        instanceProfile:
          description: The name of an IAM instance profile. The default is none.
          type: string
          pattern: '^[A-Za-z0-9_+=,.@-]+$'
          maxLength: 128
        publicIP:
          description: Gives the instance a public IPv4 address. The default is false, whatever the subnet says.
          type: boolean
        rootDisk:
          description: The volume that the instance boots from.
          type: object
          properties:
            sizeGiB: {description: The default is the image's size., type: integer, minimum: 1, maximum: 65536}
            type: {description: The default is gp3., type: string, enum: [gp3, gp2, io2, io1, st1, sc1, standard]}
            iops: {description: "For gp3, io1 and io2.", type: integer, minimum: 100, maximum: 256000}
            throughput: {description: "In MiB/s, for gp3.", type: integer, minimum: 125, maximum: 2000}
            encrypted: {description: The default is true., type: boolean}
            kmsKey: {description: The default is the account's key., type: string, minLength: 1, maxLength: 2048}
        disks:
          description: More volumes, which are deleted with the instance.
          type: array
          maxItems: 25
          items:
            type: object
            required: [sizeGiB, device]
            properties:
              device: {description: Such as /dev/sdf., type: string, pattern: '^/dev/(sd|xvd)[a-z]{1,2}$'}
              sizeGiB: {type: integer, minimum: 1, maximum: 65536}
              type: {description: The default is gp3., type: string, enum: [gp3, gp2, io2, io1, st1, sc1, standard]}
              iops: {description: "For gp3, io1 and io2.", type: integer, minimum: 100, maximum: 256000}
              throughput: {description: "In MiB/s, for gp3.", type: integer, minimum: 125, maximum: 2000}
              encrypted: {description: The default is true., type: boolean}
              kmsKey: {description: The default is the account's key., type: string, minLength: 1, maxLength: 2048}
        tags:
          description: Tags for the instance, its volumes and its network interface.
          type: object
          additionalProperties: {type: string, maxLength: 256}
        spot:
          description: Makes a one-time Spot request. The default is false.
          type: boolean
        spotMaxPrice:
          description: US dollars an hour, in quotes. The default is the On-Demand price.
          type: string
          pattern: '^[0-9]+(\.[0-9]+)?$'
