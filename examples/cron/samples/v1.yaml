apiVersion: cron.example.com/v1
kind: CronTab
metadata:
  name: hello
spec:
  schedule: "* * * * *"
  command: [echo, Hello]
