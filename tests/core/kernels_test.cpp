#include "core/formats/registry.h"
#include "core/layouts/opening.h"
#include "core/model/small_float.h"
#include "core/numerics/decode.h"
#include "core/numerics/kernels.h"
#include "core/numerics/tensor_reader.h"
#include "tests/support/test_support.h"

#include <hwy/targets.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

using namespace ckptview;

/// Every test runs once for each instruction set that this processor has.
class TestKernels : public QObject {
    Q_OBJECT

    static constexpr int kTrials = 150;
    std::mt19937_64 m_random;

    /// Odd lengths exercise the tails, and the caller skips a few values to leave the alignment.
    template <class T>
    std::vector<T> randomValues(std::size_t count)
    {
        std::normal_distribution<double> normal(
            m_random() % 3 == 0 ? 7 : 0, std::ldexp(1, static_cast<int>(m_random() % 80) - 40));
        std::vector<T> values(count);
        std::ranges::generate(
            values, [&] { return m_random() % 9 == 0 ? 0 : static_cast<T>(normal(m_random)); });
        return values;
    }

    static bool isNear(double actual, long double expected, long double scale)
    {
        return std::abs(actual - expected) <= 1e-13L * scale;
    }

    template <class T>
    void checkSums()
    {
        for (std::size_t trial = 0; trial < kTrials; ++trial) {
            const auto all = randomValues<T>(4 + (trial < 100 ? trial : m_random() % 2000));
            const auto values = std::span(all).subspan(trial % 4);
            const double center = trial % 3 == 0 ? values[0] : 0;
            long double sum = 0;
            long double sizes = 0;
            long double squares = 0;
            for (const long double value : values) {
                sum += value - center;
                sizes += std::abs(value - center);
                squares += (value - center) * (value - center);
            }
            const auto sums = kernels::sum(values, center);
            QVERIFY(isNear(sums.sum, sum, sizes));
            QVERIFY(isNear(sums.squares, squares, squares));
            QVERIFY(sums.min == std::ranges::min(values) && sums.max == std::ranges::max(values));
            QVERIFY(std::cmp_equal(sums.zeros, std::ranges::count(values, T{0})));
        }
    }

    template <class T>
    void checkPairs()
    {
        for (std::size_t trial = 0; trial < kTrials; ++trial) {
            const auto count = trial < 100 ? trial : m_random() % 2000;
            const auto a = randomValues<T>(count + 1);
            const auto b = randomValues<T>(count);
            const double rtol = trial % 2 == 0 ? 0 : 0.25;
            long double squaresA = 0;
            long double squaresB = 0;
            long double products = 0;
            long double squaredGaps = 0;
            long double largestGap = 0;
            long double largestExcess = 0;
            for (std::size_t i = 0; i < count; ++i) {
                const long double x = a[i + 1];
                const long double y = b[i];
                squaresA += x * x;
                squaresB += y * y;
                products += x * y;
                squaredGaps += (y - x) * (y - x);
                largestGap = std::max(largestGap, std::abs(y - x));
                largestExcess = std::max(largestExcess, std::abs(y - x) - rtol * std::abs(x));
            }
            const auto sums = kernels::sumPairs(a.data() + 1, b.data(), count, rtol);
            QVERIFY(isNear(sums.squaresA, squaresA, squaresA));
            QVERIFY(isNear(sums.squaresB, squaresB, squaresB));
            QVERIFY(isNear(sums.products, products, std::sqrt(squaresA * squaresB)));
            QVERIFY(isNear(sums.squaredGaps, squaredGaps, squaredGaps));
            QVERIFY(isNear(sums.largestGap, largestGap, largestGap));
            QVERIFY(isNear(sums.largestExcess, largestExcess, largestGap));
        }
    }

    static bool isSame(double a, double b)
    {
        return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
    }

private slots:
    void initTestCase_data()
    {
        QTest::addColumn<qint64>("target");
        for (const auto target : hwy::SupportedAndGeneratedTargets()) {
            QTest::newRow(hwy::TargetName(target)) << qint64{target};
        }
    }

    void init()
    {
        QFETCH_GLOBAL(qint64, target);
        hwy::SetSupportedTargetsForTest(target);
        m_random.seed(1);
    }

    void cleanup() { hwy::SetSupportedTargetsForTest(0); }

    void sumsFloats() { checkSums<float>(); }
    void sumsDoubles() { checkSums<double>(); }
    void sumsPairsOfFloats() { checkPairs<float>(); }
    void sumsPairsOfDoubles() { checkPairs<double>(); }

    void sumsBFloat16AsItsFloats()
    {
        for (std::size_t trial = 0; trial < kTrials; ++trial) {
            auto values = randomValues<float>(1 + (trial < 100 ? trial : m_random() % 2000));
            std::vector<std::uint16_t> patterns;
            for (auto& value : values) {
                // All of one sign, or mixed; with zeros or without.
                value = value == 0 && trial % 2 == 0 ? 1e-40F : value;
                value = trial % 3 == 0 ? value : std::copysign(value, trial % 3 == 1 ? 1.0F : -1.0F);
                patterns.push_back(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16));
                value = decodeSmallFloat(DType::BFloat16, patterns.back());
            }
            const auto* bytes = std::as_bytes(std::span(patterns)).data();
            const auto expected = kernels::sum(values, 0);
            const auto sums = kernels::sumBFloat16(bytes, values.size());
            QVERIFY(isNear(
                sums.sum, expected.sum, std::sqrt(expected.squares * static_cast<double>(values.size()))));
            QVERIFY(isNear(sums.squares, expected.squares, expected.squares));
            QVERIFY(sums.min == expected.min && sums.max == expected.max && sums.zeros == expected.zeros);

            patterns[m_random() % patterns.size()] = trial % 2 == 0 ? 0x7fc0 : 0xff80;
            QVERIFY(!std::isfinite(kernels::sumBFloat16(bytes, values.size()).squares));
        }
    }

    void oneBadValueAnywhereSpoilsTheSums()
    {
        const std::vector<float> ones(77, 1);
        for (std::size_t at = 0; at < ones.size(); ++at) {
            auto values = ones;
            values[at] = at % 2 == 0 ? NAN : -INFINITY;
            QVERIFY(!std::isfinite(kernels::sum(values, 0).squares));
            QVERIFY(!std::isfinite(kernels::sumPairs(values.data(), ones.data(), 77, 0).squaresA));
            QVERIFY(!std::isfinite(kernels::sumPairs(ones.data(), values.data(), 77, 0).squaresB));
        }
    }

    void widensEveryPattern()
    {
        std::vector<std::uint16_t> patterns(65536 + 3);
        std::iota(patterns.begin(), patterns.end(), 0);
        for (const auto dtype : {DType::Float16, DType::BFloat16}) {
            std::vector<float> wide(patterns.size() + 1, 42);
            toFloats(
                dtype, reinterpret_cast<const std::byte*>(patterns.data()), patterns.size(), wide.data());
            QVERIFY(std::ranges::equal(patterns, std::span(wide).first(patterns.size()),
                [&](auto bits, float value) { return isSame(value, decodeSmallFloat(dtype, bits)); }));
            QCOMPARE(wide.back(), 42);
        }
    }

    void narrowsAroundEveryTie()
    {
        for (const auto dtype : {DType::Float16, DType::BFloat16}) {
            std::vector<float> wide{NAN, std::bit_cast<float>(0xff800001U), 3e38F, 65519.996F, 65520, 1e-45F};
            for (std::uint32_t bits = 0; bits < 65536;
                bits += bits % 1024 < 3 || bits % 1024 > 1000 ? 1 : 19) {
                const float tie = decodeSmallFloat(dtype, bits) / 2 + decodeSmallFloat(dtype, bits + 1) / 2;
                wide.insert(wide.end(),
                    {decodeSmallFloat(dtype, bits), tie, std::nextafter(tie, 0.0F),
                        std::nextafter(tie, 2 * tie)});
            }
            std::vector<std::uint16_t> narrow(wide.size() + 1, 42);
            (dtype == DType::Float16 ? kernels::narrowToFloat16 : kernels::narrowToBFloat16)(
                wide.data(), wide.size(), reinterpret_cast<std::byte*>(narrow.data()));
            QVERIFY(
                std::ranges::equal(wide, std::span(narrow).first(wide.size()), [&](float value, auto bits) {
                    return isSame(decodeSmallFloat(dtype, bits), roundTo(dtype, value));
                }));
            QCOMPARE(narrow.back(), 42);
        }
    }

    void decodesAndRoundsAsTorchDoes()
    {
        const auto file = openCheckpoint(test::fixture("analysis/casts.safetensors"));
        for (const std::string name :
            {"float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"}) {
            const auto part = [&](const char* which) {
                const auto& array = file->array(file->find(name + which).value_or(TensorId{}));
                return TensorReader(array).readDoubles(0, array.elements);
            };
            QVERIFY2(std::ranges::equal(part(".patterns"), part(".decoded"), isSame), name.c_str());

            const auto dtype = dtypeNamed(name).value_or(DType::Unknown);
            const auto doubles = part(".wide");
            const std::vector<float> floats(doubles.begin(), doubles.end());
            QVERIFY(floats.size() > 300);
            for (const auto& [from, values] : {std::pair(DType::Float32, std::as_bytes(std::span(floats))),
                     std::pair(DType::Float64, std::as_bytes(std::span(doubles)))}) {
                std::vector<std::byte> narrow(2 * floats.size());
                std::vector<double> rounded(floats.size());
                QVERIFY(!castFloats(from, values.data(), floats.size(), dtype, narrow.data()));
                toDoubles(dtype, narrow.data(), floats.size(), rounded.data());
                QVERIFY2(std::ranges::equal(rounded, part(".rounded"), isSame), name.c_str());
            }
        }
    }

    void castNamesTheFirstValueThatOverflows()
    {
        std::vector<float> values(3000, INFINITY);
        values[1] = NAN;
        values[2] = 448;
        values[2500] = -65520;
        values[2600] = 3.4e38F;
        std::vector<std::byte> out(8 * values.size());
        const auto cast = [&](DType to) {
            return castFloats(
                DType::Float32, std::as_bytes(std::span(values)).data(), values.size(), to, out.data());
        };
        QVERIFY(cast(DType::Float16) == -65520);
        QVERIFY(cast(DType::Float8E4M3) == -65520);
        QVERIFY(cast(DType::BFloat16) == 3.4e38F);
        QVERIFY(!cast(DType::Float64));
    }
};

CKPTVIEW_TEST(TestKernels)
#include "kernels_test.moc"
