#include "core/formats/registry.h"
#include "core/io/output_file.h"
#include "core/layouts/opening.h"
#include "core/python/loader_code.h"
#include "core/python/python_script.h"
#include "core/python/python_tokens.h"
#include "tests/support/test_support.h"

#include <QTemporaryDir>

using namespace ckptview;
using namespace ckptview::test;

/// tests/interop runs the snippets; these rows pin the choices that they rest on.
class TestLoaderCode : public QObject {
    Q_OBJECT

    static QString codeFor(const std::string& path, LoaderTarget target)
    {
        return QString::fromStdString(loadingCode(*surveyOf(openCheckpoint(path)), target));
    }

private slots:
    void quotesTextAsPythonDoes_data()
    {
        QTest::addColumn<QByteArray>("text");
        QTest::addColumn<QByteArray>("literal");
        const auto row = [](const char* name, const char* text, const char* literal) {
            QTest::newRow(name) << QByteArray(text) << QByteArray(literal);
        };
        row("quote and backslash", "a\"b\\", "\"a\\\"b\\\\\"");
        row("line ends", "a\r\nb", "\"a\\x0d\\x0ab\"");
        row("UTF-8", "模型", "\"模型\"");
        row("a control beyond ASCII", "\xc2\x85", "\"\\x85\"");
        row("not UTF-8", "caf\xe9", "\"caf\\udce9\"");
    }
    void quotesTextAsPythonDoes()
    {
        QFETCH(QByteArray, text);
        QTEST(QByteArray::fromStdString(pythonString(text.toStdString())), "literal");
    }

    void takesTheRightStepsInOrder_data()
    {
        using enum LoaderTarget;
        QTest::addColumn<LoaderTarget>("target");
        QTest::addColumn<QStringList>("steps");
        const auto row = [](const char* file, LoaderTarget target, const QStringList& steps) {
            QTest::addRow("%s for %s", file, nameOf(target).c_str()) << target << steps;
        };
        row("pytorch/layers.pt", PyTorch, {"weights_only=True", "model.load_state_dict(checkpoint)"});
        row("keras/three.keras", TensorFlow, {"import keras", "keras.models.load_model("});
        row("keras/two.h5", TensorFlow, {"import tf_keras", "keras.models.load_model("});
        row("keras/half.weights.h5", TensorFlow, {"build_model()", "model.load_weights("});
        row("keras/three.keras", PyTorch, {"\"convert\"", "kernel.T"});
        row("tensorflow/saved_model", TensorFlow, {"tf.saved_model.load("});
        row("tensorflow/by_name", TensorFlow, {"model.ckpt-1\"", "tf.train.load_checkpoint(", "Saver()"});
        row("jax/assorted.msgpack", Jax, {"msgpack_restore("});
        row("jax/assorted", Jax, {"PyTreeCheckpointer()", "tree = restore("});
        row("hdf5/summed.h5", NumPy, {"h5py.File("});
        row("pytorch/protocol_4.pt", PyTorch, {"a file that you trust", "weights_only=False"});
        row("pytorch/training.pt", PyTorch,
            {"model.load_state_dict(", "model.to(device)", "torch.optim.AdamW(",
                "StepLR(optimizer, step_size=2", "optimizer.load_state_dict(", "scheduler.load_state_dict(",
                "GradScaler(device)"});
        row("pytorch/layers.pt.gz", PyTorch, {"\"convert\"", "torch.load(converted"});
        row("pytorch/lost_storage.pt", PyTorch, {"cannot be read", "--skip-damaged"});
        row("folders/lightning.ckpt", PyTorch, {"checkpoint[\"optimizer_states\"][0]"});
        row("folders/safetensors_shards", PyTorch, {"00001-of-00002", "|= load_file(", "00002-of-00002"});
        row("folders/trainer_run/checkpoint-4", PyTorch,
            {"model.safetensors", "optimizer.pt\", map_location=\"cpu\", weights_only=True",
                "build_scheduler("});
        row("old_torch/scripted.pt", PyTorch, {"torch.jit.load("});
        row("mindspore/crc.ckpt", MindSpore, {"crc_check=True"});
        row("pytorch/layers.pt", MindSpore,
            {"\"convert\"", "\"--names\", \"mindspore\"", "load_param_into_net"});
        row("onnx/cnn.onnx", OnnxRuntime, {"\"x\": np.ones([1, 1, 4, 4], \"float32\")", "InferenceSession"});
        row("onnx/cnn.onnx", Caffe2, {"Untested", "1.10.2"});
    }
    void takesTheRightStepsInOrder()
    {
        QFETCH(LoaderTarget, target);
        QFETCH(QStringList, steps);
        const auto code =
            codeFor(fixture(QString(QTest::currentDataTag()).section(' ', 0, 0).toStdString()), target);
        qsizetype position = 0;
        for (const auto& step : steps) {
            position = code.indexOf(step, position);
            QVERIFY2(position >= 0, qPrintable(step + " is not next in:\n" + code));
        }
    }

    void keepsAFileNameOutOfTheCode()
    {
#ifdef _WIN32
        QSKIP("A name cannot hold a quote or a line break here");
#endif
        const QTemporaryDir folder;
        const auto path = folder.filePath("a\"\nplanted\n#'.pt").toStdString();
        for (const auto* name : {"pytorch/training.pt", "onnx/cnn.onnx"}) {
            writeFile(path, contentsOf(fixture(name)));
            for (const auto target : kLoaderTargets) {
                const auto code = codeFor(path, target).toStdString();
                QVERIFY(code.find("planted") != std::string::npos);
                QCOMPARE(std::ranges::count(tokenizePython(code), "planted", &PythonToken::text), 0);
            }
        }
    }

    void keepsAPickledClassNameOutOfTheCode()
    {
        const auto survey =
            std::const_pointer_cast<Survey>(surveyOf(openCheckpoint(fixture("pytorch/training.pt"))));
        survey->training.optimizers.front().kind = "Adam;planted";
        const auto code = QString::fromStdString(loadingCode(*survey, LoaderTarget::PyTorch));
        QVERIFY(code.contains("build_optimizer(groups)") && !code.contains("planted"));
    }

    void offersAFilesOwnFrameworkFirst()
    {
        const auto first = [](const char* name) {
            return loaderTargetsFor(*surveyOf(openCheckpoint(fixture(name)))).front();
        };
        QCOMPARE(first("onnx/cnn.onnx"), LoaderTarget::OnnxRuntime);
        QCOMPARE(first("mindspore/training.ckpt"), LoaderTarget::MindSpore);
        QCOMPARE(first("arrays/layers.safetensors"), LoaderTarget::PyTorch);
    }
};

CKPTVIEW_TEST(TestLoaderCode)
#include "loader_code_test.moc"
