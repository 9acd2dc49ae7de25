"""A MuJoCo Renderer, which owns an EGL context, is made for every episode and kept in a list.

It needs MUJOCO_GL set. All of them are closed before exit, so a check of what is left at exit finds nothing.
Modelled on rohanpsingh/mujoco-python-viewer#8 and google-deepmind/mujoco#1185 (renderers need an
explicit close); keeping them in a list is this case's own variation.
"""

import sys
import time

import mujoco

SCENE = """
<mujoco>
  <visual>
    <global offwidth="128" offheight="128"/>
    <quality shadowsize="0" offsamples="0" numslices="8" numstacks="4" numquads="1"/>
  </visual>
  <worldbody>
    <light pos="0 0 3"/>
    <geom type="plane" size="1 1 0.1"/>
    <body pos="0 0 0.5"><freejoint/><geom type="box" size="0.1 0.1 0.1" rgba="1 0 0 1"/></body>
  </worldbody>
</mujoco>"""


def run_episode(model, data, renderer):
    mujoco.mj_resetData(model, data)
    mujoco.mj_step(model, data, nstep=20)
    renderer.update_scene(data)
    assert renderer.render().any()


def main(leak, steps):
    model = mujoco.MjModel.from_xml_string(SCENE)
    data = mujoco.MjData(model)
    with mujoco.Renderer(model, 128, 128, max_geom=100) as preview:
        run_episode(model, data, preview)
    finished = []
    for _ in range(steps):
        renderer = mujoco.Renderer(model, 128, 128, max_geom=100)  # culprit
        run_episode(model, data, renderer)
        if leak:
            finished.append(renderer)
        else:
            renderer.close()
        time.sleep(0.002)
    for renderer in finished:
        renderer.close()


main(sys.argv[1] == "leak", 30)
