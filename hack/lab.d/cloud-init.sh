#!/usr/bin/env bash
# Makes a host that has not booted yet into a cloud image with a NoCloud seed. usage: cloud-init.sh HOST-FOLDER SEED
set -euo pipefail
install -D --mode 600 --target-directory "$1/var/lib/cloud/seed/nocloud" "$2"/{user-data,meta-data}
cd "$1/etc"
cp -a "$LAB/packages/etc/cloud" .

# Guards: it reads the seed folder alone, leaves the network as it is, and runs no module for disks, clocks or packages.
cat > cloud/cloud.cfg.d/90-lab.cfg << END
datasource_list: [NoCloud]
datasource: {NoCloud: {fs_label: null}}
network: {config: disabled}
cloud_init_modules: [bootcmd, write-files, set_hostname, update_hostname]
cloud_config_modules: [runcmd]
cloud_final_modules: [write-files-deferred, scripts-user, final-message]
END

cd systemd/system
mkdir host.target.wants
ln -s /usr/lib/systemd/system/cloud-config.target .
for unit in cloud-{init-local,init,config,final}.service; do
  ln -s "/usr/lib/systemd/system/$unit" .
  ln -s "../$unit" host.target.wants/
  # A host has neither the usual targets nor a journal.
  mkdir "$unit.d"
  printf '%s\n' '[Unit]' DefaultDependencies=no '[Service]' "StandardOutput=append:/var/log/$unit.log" > "$unit.d/lab.conf"
done

# A real cloud image would have a registry to pull from.
printf '%s\n' '[Unit]' DefaultDependencies=no After=containerd.service Before=cloud-final.service \
  '[Service]' Type=oneshot 'ExecStart=/share/install.sh 1.34.3' StandardOutput=append:/var/log/images.log > images.service
ln -s ../images.service host.target.wants/
