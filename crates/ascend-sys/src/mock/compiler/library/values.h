// Matrices of numbers, which broadcast as NumPy's do, and remember which were never written.
#pragma once

// A function of one or two numbers.
#define ASCEND_FORMULA(...) [](double a, [[maybe_unused]] double b) -> double { return __VA_ARGS__; }

namespace ascend_mock {

// The layouts of `ascend_core::aicore`.
struct Rows {
    Local tensor;
    uint64_t rows, cols, pitch;
    uint8_t dtype;
    bool isRaw;
};

struct Cell {
    double value;
    bool isWritten;
};

class Values {
    Cell* numbers;

    Values(Cell* numbers, uint64_t rows, uint64_t cols) : numbers(numbers), rows(rows), cols(cols) {}

    static uint64_t Wrapped(uint64_t index, uint64_t count) { return index < count ? index : count == 1 ? 0 : index % count; }
    const Cell* Row(uint64_t row) const { return numbers + Wrapped(row, rows) * cols; }

public:
    using Formula = double (*)(double, double);
    uint64_t rows, cols;

    Values(uint64_t rows, uint64_t cols) : Values(new Cell[rows * cols](), rows, cols) {}
    Values(double value) : Values(1, 1) { *numbers = {value, true}; }
    Values(const Values& other) : Values(new Cell[other.rows * other.cols], other.rows, other.cols) { memcpy(numbers, other.numbers, rows * cols * sizeof(Cell)); }
    ~Values() { delete[] numbers; }

    Values& operator=(Values other)
    {
        Cell* old = numbers;
        numbers = other.numbers, rows = other.rows, cols = other.cols;
        other.numbers = old;
        return *this;
    }

    // For a caller that fills all of it.
    static Values Room(uint64_t rows, uint64_t cols) { return Values(new Cell[rows * cols], rows, cols); }

    Cell* Data() const { return numbers; }

    // Past its edges it repeats itself.
    Cell operator()(uint64_t row, uint64_t col) const
    {
        return rows * cols == 0 ? Cell() : Row(row)[Wrapped(col, cols)];
    }

    template <typename Pick>
    static Values Of(uint64_t rows, uint64_t cols, Pick pick)
    {
        Values all = Room(rows, cols);
        Cell* to = all.numbers;
        for (uint64_t row = 0; row < rows; ++row) {
            for (uint64_t col = 0; col < cols; ++col) {
                *to++ = pick(row, col);
            }
        }
        return all;
    }

    // Cut short, or repeated.
    Values Sized(uint64_t height, uint64_t width) const
    {
        return rows * cols == 0 ? Values(height, width) : Joined(height, width, nullptr, *this);
    }
    Values First(uint64_t width) const { return Sized(rows, width); }
    Values Transposed() const { return Of(cols, rows, [&](uint64_t row, uint64_t col) { return (*this)(col, row); }); }

    // The same numbers in the same order, in other rows.
    Values Shaped(uint64_t height, uint64_t width) const
    {
        return Of(height, width, [&](uint64_t row, uint64_t col) { return row * width + col < rows * cols ? numbers[row * width + col] : Cell(); });
    }

    // Each number becomes a rectangle.
    Values Stretched(uint64_t down, uint64_t across) const
    {
        return Of(rows * down, cols * across, [&](uint64_t row, uint64_t col) { return (*this)(row / down, col / across); });
    }

    static Cell Join(Formula formula, Cell a, Cell b) { return {formula(a.value, b.value), a.isWritten && b.isWritten}; }

    Values Map(Formula formula, const Values& other = 0) const
    {
        auto longer = [](uint64_t a, uint64_t b) { return a * b == 0 ? 0 : a > b ? a : b; };
        return Joined(longer(rows, other.rows), longer(cols, other.cols), formula, other);
    }

    // Each number joined with the one in the same place of `other`, or with no formula as it is.
    Values Joined(uint64_t height, uint64_t width, Formula formula, const Values& other) const
    {
        Values all = Room(height, width);
        Cell* to = all.numbers;
        const uint64_t mine = cols, theirs = other.cols;
        for (uint64_t row = 0; row < height && width > 0; ++row) {
            const Cell *a = Row(row), *b = other.Row(row);
            for (uint64_t col = 0, i = 0, j = 0; col < width; ++col, ++to) {
                to->isWritten = a[i].isWritten & b[j].isWritten;
                to->value = formula ? formula(a[i].value, b[j].value) : a[i].value;
                i = i + 1 < mine ? i + 1 : 0, j = j + 1 < theirs ? j + 1 : 0;
            }
        }
        return all;
    }

    // Along each row: what the numbers so far come to.
    Values Scan(Formula formula) const
    {
        Cell last = {};
        return Of(rows, cols, [&](uint64_t row, uint64_t col) { return last = col == 0 ? (*this)(row, 0) : Join(formula, last, (*this)(row, col)); });
    }

    // A column: what each row comes to.
    Values Fold(Formula formula) const
    {
        return Of(rows, 1, [&](uint64_t row, uint64_t) {
            const Cell first = (*this)(row, 0), *next = Row(row);
            double value = first.value;
            bool isWritten = first.isWritten;
            for (uint64_t col = 1; col < cols; ++col) {
                value = formula(value, next[col].value), isWritten &= next[col].isWritten;
            }
            return Cell{value, isWritten};
        });
    }

    static double Plus(double a, double b) { return a + b; }
    static double Greater(double a, double b) { return a > b || a != a ? a : b; }
    static double Lesser(double a, double b) { return a < b || a != a ? a : b; }

    friend Values operator+(const Values& x, const Values& y) { return x.Map(Plus, y); }
    friend Values operator-(const Values& x, const Values& y) { return x.Map(ASCEND_FORMULA(a - b), y); }
    friend Values operator*(const Values& x, const Values& y) { return x.Map(ASCEND_FORMULA(a * b), y); }
    friend Values operator/(const Values& x, const Values& y) { return x.Map(ASCEND_FORMULA(a / b), y); }
    Values Sum() const { return Fold(Plus); }
    Values Mean() const { return Sum() / cols; }
    Values Max() const { return Fold(Greater); }
    Values Squared() const { return *this * *this; }
    Values Exp() const { return Map(ASCEND_FORMULA(__builtin_exp(a))); }
    Values Rsqrt() const { return Map(ASCEND_FORMULA(1 / __builtin_sqrt(a))); }
    // Rounded as a `half` is.
    Values Half() const { return Map(ASCEND_FORMULA(float(half(float(a))))); }

    // Where it is not 0, `then`.
    Values Choose(const Values& then, const Values& otherwise) const
    {
        return Of(rows, cols, [&](uint64_t row, uint64_t col) {
            const Cell test = (*this)(row, col), chosen = (test.value != 0 ? then : otherwise)(row, col);
            return Cell{chosen.value, chosen.isWritten && test.isWritten};
        });
    }
};

} // namespace ascend_mock
