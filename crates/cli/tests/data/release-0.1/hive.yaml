warehouse: /proc/self/cwd/warehouse
