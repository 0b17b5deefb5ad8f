/* warren-guest: PID 1 of every sandbox. */
#include <uv.h>

int main(void)
{
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
