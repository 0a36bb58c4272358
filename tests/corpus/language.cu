// C++ features: calls, pointers into every space, structs, and variables of the module.

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL recursion(int *data) { data[INDEX] = fibonacci(data[INDEX]); }

__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int negate(int x) { return -x; }
__device__ int (*operations[])(int) = {twice, square, negate};

KERNEL function_pointers(int *data) { data[INDEX] = operations[INDEX % 3](data[INDEX]); }

struct Shape {
    int size;
    __device__ Shape(int size) : size(size) {}
    __device__ virtual int area() const { return size * size; }
};
struct Triangle : Shape {
    using Shape::Shape;
    __device__ int area() const override { return size * (size + 1) / 2; }
};
__device__ __noinline__ int measure(const Shape &shape) { return shape.area(); }

KERNEL virtual_calls(int *data) {
    int x = data[INDEX];
    Shape box(x);
    Triangle triangle(x);
    data[INDEX] = measure(x & 1 ? triangle : box);
}

struct Record {
    signed char tag;
    double scale;
    short offsets[3];
    int bias;
};
__device__ __noinline__ Record advance(Record record, int i) {
    record.offsets[i % 3] += record.tag;
    record.bias += i;
    return record;
}

KERNEL structs_by_value(signed char first, Record record, unsigned short last, double *out) {
    Record next = advance(record, INDEX);
    int offsets = next.offsets[INDEX % 2] + record.offsets[INDEX % 3];
    out[INDEX] = next.scale * (offsets + next.bias + first + last);
}

__constant__ short weights[2][4] = {{1, -2, 3}, {500, -600, 700, -800}};
__device__ int primes[] = {2, 3, 5, 7, 11};
__device__ int *some_primes = &primes[2];
__device__ const char *words[] = {"alpha", "gamma"};

KERNEL module_variables(int *out) {
    int i = INDEX;
    out[i] = weights[i % 2][i / 2 % 4] * some_primes[i % 3] + words[i % 2][i % 5];
}

__device__ __noinline__ int describe(const int *pointer) {
    return *pointer * 8 + __isShared(pointer) + 2 * __isLocal(pointer) + 4 * __isGlobal(pointer);
}
__device__ __noinline__ void increment(int *pointer) { ++*pointer; }

KERNEL generic_pointers(int *data, int *out) {
    __shared__ int tile[96];
    int own = data[INDEX] + 20;
    tile[threadIdx.x] = data[INDEX] + 10;
    int *pointer = INDEX % 3 == 0 ? &data[INDEX] : INDEX % 3 == 1 ? &tile[threadIdx.x] : &own;
    increment(pointer);
    out[INDEX] = describe(pointer);
}

KERNEL switch_with_fall_through(int *data) {
    int x = data[INDEX];
    switch (INDEX % 11) {
    case 0: x += 1;
    case 1: x *= 3; break;
    case 2: x ^= 0x55; break;
    case 3: return;
    case 4: x -= 9;
    case 5: x <<= 2;
    case 6: x = ~x; break;
    case 8: x /= 7; break;
    default: x = 42;
    }
    data[INDEX] = x;
}

KERNEL branch_table(int *data) {
    asm("{ targets: .branchtargets ONE, TWO, DONE;\n"
        "brx.idx %1, targets;\n"
        "ONE: add.s32 %0, %0, 1;\n"
        "TWO: mul.lo.s32 %0, %0, 2;\n"
        "DONE: }"
        : "+r"(data[INDEX])
        : "r"(INDEX % 3));
}

// A loop with two ways in.
KERNEL jump_into_a_loop(int *data) {
    int x = data[INDEX], turns = INDEX % 9;
    if (x & 1) goto middle;
    while (turns > 0) {
        x = x * 3 + 1;
    middle:
        x ^= turns--;
    }
    data[INDEX] = x;
}

KERNEL linked_list_on_the_heap(int *out) {
    struct Node {
        int value;
        Node *next;
    } *head = nullptr;
    for (int i = 1; i <= INDEX % 5; i++) head = new Node{i * (int)INDEX, head};
    int sum = 0;
    while (Node *node = head) {
        sum = sum * 2 + node->value, head = node->next;
        delete node;
    }
    out[INDEX] = sum;
}

KERNEL narrow_loads_and_stores(const char4 *bytes, const ushort2 *words, long long *sums, uchar2 *cut) {
    char4 b = bytes[INDEX];
    ushort2 w = __ldg(&words[INDEX]);
    sums[INDEX] = (long long)(signed char)b.x * w.x + (unsigned char)b.y - (short)w.y + (b.z < b.w);
    cut[INDEX] = make_uchar2(w.x >> 3, b.w * 5);
}
