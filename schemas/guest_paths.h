/* Places in a guest on which the worker and the agent must agree. */
#pragma once

/* Where programs are sought, unless a template or a client says otherwise. */
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* A guest_template, at the top of the initramfs. */
#define TEMPLATE_FILE "template"

/* The agent, run by this name with the path of a build_task, is the tool that builds templates. */
#define BUILD_TOOL "/proc/1/exe"
#define BUILD_TASK_PATH "/run/warren/task"
/* Where a task's files and folders are. It is the sandbox's disk, with no overlay in between. */
#define BUILD_FOLDER "/mnt/build"
/* The layer that is the building sandbox's own image, and so need not be sent. */
#define BUILD_OWN_LAYER "own"
/* A layer's file is named as its folder, with this after it. */
#define BUILD_LAYER_SUFFIX ".erofs"
