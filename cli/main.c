#include "commands.h"

int main(int argc, char **argv)
{
    return commands_run(argv + 1);
}
