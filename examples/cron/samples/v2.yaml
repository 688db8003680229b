apiVersion: cron.example.com/v2
kind: CronTab
metadata:
  name: report
spec:
  schedule:
    minute: "30"
    hour: "6"
    dayOfWeek: MON-FRI
  command: [date]
