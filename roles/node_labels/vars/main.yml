---
_node_labels_stage_dir: "{{ _node_labels_run.folder }}"
# Resolved here, so that it is the same folder for every controller task, whoever it runs as.
_node_labels_controller_dir: "{{ _node_labels_stage_dir | expanduser | realpath }}"
