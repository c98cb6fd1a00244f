#include "core/analysis/survey.h"
#include "core/formats/json.h"
#include "core/layouts/opening.h"
#include "core/numerics/tensor_reader.h"
#include "core/weights/decoded_view.h"
#include "tests/support/command_line.h"
#include "tests/support/test_support.h"

#include <QFile>
#include <QTemporaryDir>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>

using namespace ckptview;

/// Keras' quantized layers and wrappers, and pickled JAX arrays, by the libraries' account in facts.json.
class TestKerasLayers : public QObject {
    Q_OBJECT

    static std::string fileOf(const std::string& name) { return test::fixture("keras_layers/" + name); }

private Q_SLOTS:
    void countsAndValuesAreTheLibrarysOwn_data()
    {
        // Keras rounds the inputs of an int8 layer too, but unit vectors survive that.
        QTest::addColumn<double>("tolerance");
        for (const auto* name : {"int8.keras", "int4.keras"}) {
            QTest::newRow(name) << 1e-6;
        }
        for (const auto* name : {"text.keras", "spectral.keras", "spectral.h5", "bfloat16.h5", "jax.pkl"}) {
            QTest::newRow(name) << 0.0;
        }
    }

    void countsAndValuesAreTheLibrarysOwn()
    {
        QFETCH(double, tolerance);
        const JsonDocument document(test::contentsOf(fileOf("facts.json")));
        const auto facts = document.root()[QTest::currentDataTag()];
        const auto survey = surveyOf(decodedView(openCheckpoint(fileOf(QTest::currentDataTag()))));
        QCOMPARE(
            survey->totals.parameters, static_cast<std::uint64_t>(facts["parameters"].integer().value_or(0)));
        const auto& model = survey->model();
        for (const auto& [name, expected] : facts["weights"].members()) {
            const auto at =
                static_cast<std::size_t>(std::ranges::find(model.names, name) - model.names.begin());
            QVERIFY2(at < model.names.size(), name.c_str());
            const auto& array = survey->checkpoint->array(model.tensors[at]);
            QCOMPARE(array.elements, expected.size());
            const auto values = TensorReader(array).readDoubles(0, array.elements);
            for (std::size_t i = 0; i < values.size(); ++i) {
                QVERIFY2(
                    std::abs(values[i] - expected.at(i).number().value_or(NAN)) <= tolerance, name.c_str());
            }
        }
    }

    void codesWithoutAConfigAreNotDecoded()
    {
        QVERIFY(test::runCli({"check", fileOf("int8.weights.h5")}).output.contains("partly_checked"));
        QVERIFY(!test::runCli({"check", fileOf("int8.keras")}).output.contains("partly_checked"));
    }

    void codesInATensorFlowCheckpointAreNotCounted()
    {
        QVERIFY(test::runCli({"check", fileOf("int8.index")}).output.contains("partly_checked"));
        QCOMPARE(test::infoOn(fileOf("int8.index"))["quantization"][0]["tensors"].toInt(), 3);
    }

    void kerasLoadsItsOwnQuantizedFiles()
    {
        QVERIFY(test::runCli({"loader", fileOf("int8.keras")}).output.contains("keras.models.load_model("));
        QVERIFY(test::runCli({"loader", fileOf("int8.weights.h5")}).output.contains("model.load_weights("));
    }

    void aModelsFolderWarnsOfKerasNames()
    {
        const QTemporaryDir folder;
        const auto result = test::runCli({"convert", fileOf("spectral.keras"), folder.path().toStdString()});
        QVERIFY((result.output + result.errors).contains("from_pretrained will not find them"));
    }

    void aJaxArrayRunsCodeOnlyWithAnotherFunction()
    {
        QVERIFY(!test::runCli({"check", fileOf("jax.pkl")}).output.contains("runs_code"));
        const QTemporaryDir folder;
        QFile file(folder.filePath("other.pkl"));
        QVERIFY(file.open(QIODevice::WriteOnly));
        file.write("\x80\x02"
                   "cjax._src.array\n_reconstruct_array\n(cos\ngetcwd\n)NNtR.");
        file.close();
        QVERIFY(test::runCli({"check", file.fileName().toStdString()}).output.contains("runs_code"));
    }

    void otherNamesWarnOfKernels()
    {
        const QTemporaryDir folder;
        const auto result = test::runCli({"convert", fileOf("spectral.keras"),
            folder.filePath("out.pt").toStdString(), "--names", "torch"});
        QCOMPARE(result.status, 0);
        QVERIFY((result.output + result.errors).contains("neither renamed nor transposed"));
        QVERIFY(!result.output.contains("vars"));
    }
};

CKPTVIEW_TEST(TestKerasLayers)
#include "keras_layers_test.moc"
